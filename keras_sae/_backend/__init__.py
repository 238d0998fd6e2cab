"""What depends on the backend or on the insides of Keras: gradients, replicas, layer graphs."""

import keras  # noqa: F401  # now, so that `_registration` finds none of these modules half imported
