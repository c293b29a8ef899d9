"""Statistics, charts and the page that sum up a sweep."""
