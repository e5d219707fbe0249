"""evloom's models in PyTorch, to train on a GPU. They need torch and torchvision."""
