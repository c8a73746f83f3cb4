"""Results as JSON fields, as tables of coefficients, and as HTML pages. Only the pages need the extra `report`."""
