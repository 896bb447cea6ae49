"""What torchvision's two compiled libraries do: `operators` stands in for one, and `images` for the other."""
