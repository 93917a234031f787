"""A scene: loading it, finding its parts, casting rays at them, and making colliders of them."""
