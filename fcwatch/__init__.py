"""What the parts of fcwatch share: messages, profiles, features, models, logs and broker settings."""
