"""What the text file types share: lines, cells, headers and decimal marks."""
