"""Finding prompts that provoke bias in a target, and turning them into cases."""
