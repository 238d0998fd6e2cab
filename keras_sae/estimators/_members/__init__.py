"""The models that an ensemble joins. Each is a chain of steps that ends in a linear map."""

from keras_sae.estimators._members.base import LinearModel, Member
from keras_sae.estimators._members.forest import ForestMember
from keras_sae.estimators._members.graph import GraphMember
from keras_sae.estimators._members.kernel import KernelMember, RelevanceMember, WhitenedMember
from keras_sae.estimators._members.linear import LogisticMember, RidgeMember
from keras_sae.estimators._members.network import Network, NetworkSettings
from keras_sae.estimators._members.student import Student

__all__ = [
    "ForestMember",
    "GraphMember",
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
]
