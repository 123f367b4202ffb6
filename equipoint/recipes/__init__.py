"""What users ask for, the same with every default resolved, and the plain data of the set that it gives."""
