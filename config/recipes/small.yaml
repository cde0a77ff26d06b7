# Thousands of photos, and minutes on a CPU. These are the defaults in config.yaml.
