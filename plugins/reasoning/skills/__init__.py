"""Agent Skills: folders of instructions that an agent loads on demand."""
