"""What any program needs: errors and their wording, hashes, safe writes, aligned arrays."""
