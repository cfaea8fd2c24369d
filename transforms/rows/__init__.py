"""Records to rows, apart from their ids: columns, validation, rejects, splits and statistics."""
