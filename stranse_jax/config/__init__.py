"""From a recipe and a graph to typed stages. Nothing below this package sees a `ConfigDict`."""
