"""What runs leave behind: output, files, mail and alerts."""
