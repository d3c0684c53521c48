"""Where batches run: in this process, or on Celery workers."""
