"""Pictures of a finished run: finals through Blender's Cycles, or the preview again."""
