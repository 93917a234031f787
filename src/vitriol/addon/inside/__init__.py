"""The extension itself. Beside Blender's modules it imports only `cycles.inside`, by relative names."""
