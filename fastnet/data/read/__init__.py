"""Files and frames -> tables, and every guess about their cells. Nothing here knows of splits."""
