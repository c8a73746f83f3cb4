"""What the user asked for, in groups that mirror the flags."""
