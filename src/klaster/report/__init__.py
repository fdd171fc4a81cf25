"""A neutral document, and its page, workbook and terminal forms."""
