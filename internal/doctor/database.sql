SELECT split_part(current_setting('server_version'), ' ', 1), current_database(), pg_is_in_recovery(),
    current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off',
    (SELECT sum(numbackends) FROM pg_stat_database)::bigint, current_setting('max_connections')::bigint
