"""From the tags in a scene's file to the effects that Python would build."""
