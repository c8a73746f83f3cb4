"""The HTML report. It needs the extra `report`."""
