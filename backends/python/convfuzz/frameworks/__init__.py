"""The workers for the frameworks. Internal: only the SDK one level up is a public interface."""
