SELECT max(version_id), $1::bigint, (SELECT oldest_program FROM schema_compatibility) FROM schema_version
