"""The collaborative models that give the base score. Each has a form that trains, and a frozen one that answers."""
