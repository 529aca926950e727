"""Outside formats: what learning management systems let an instructor download, and what they import."""
