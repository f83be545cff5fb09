"""The command that cures a folder's failures."""
