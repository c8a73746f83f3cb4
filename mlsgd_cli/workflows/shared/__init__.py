"""The loading and measuring that the commands share."""
