"""What users pass, turned into a `Table` of plain tensors. Nothing here waits for a device."""
