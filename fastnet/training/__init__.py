"""`Stack`, the one owner of runs in progress, and what it needs: inits, timetables, scores."""
