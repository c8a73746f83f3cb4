"""S3, through Arrow, which signs, retries and pages. A run imports this only if it names an s3:// address."""
