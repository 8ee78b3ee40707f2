"""What a change is played out on. Planning runs it, and a platform supplies the controllers."""
