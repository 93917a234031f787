"""`Melting`: its model, what that stands on, its drips and its meshes."""
