"""What depends on the backend or on the insides of Keras: gradients, replicas, layer graphs."""
