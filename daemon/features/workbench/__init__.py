"""What the side panel works on: folders, terminals, Git and the services of agents."""
