"""The document as one offline HTML page."""
