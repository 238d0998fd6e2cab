"""The models that an ensemble joins. Each ends in a linear map, and can become Keras layers."""

from keras_sae.estimators._members.base import HeadInput, LinearModel, Member, frozen_dense
from keras_sae.estimators._members.forest import ForestMember
from keras_sae.estimators._members.graph import GraphMember
from keras_sae.estimators._members.kernel import KernelMember, RelevanceMember, WhitenedMember
from keras_sae.estimators._members.linear import LogisticMember, RidgeMember
from keras_sae.estimators._members.network import Network, NetworkSettings
from keras_sae.estimators._members.student import Student

__all__ = [
    "ForestMember",
    "GraphMember",
    "HeadInput",
    "KernelMember",
    "LinearModel",
    "LogisticMember",
    "Member",
    "Network",
    "NetworkSettings",
    "RelevanceMember",
    "RidgeMember",
    "Student",
    "WhitenedMember",
    "frozen_dense",
]
