"""The members of the ensemble that teaches an estimator's network. None of them outlives `fit`."""

from keras_sae.estimators._members.base import Member, Scorer
from keras_sae.estimators._members.forest import ForestMember
from keras_sae.estimators._members.graph import GraphMember
from keras_sae.estimators._members.kernel import KernelMember, RelevanceMember, WhitenedMember
from keras_sae.estimators._members.linear import LogisticMember, RidgeMember
from keras_sae.estimators._members.network import NetworkMember, NetworkSettings
from keras_sae.estimators._members.pseudo_labels import PseudoLabelMember

__all__ = [
    "ForestMember",
    "GraphMember",
    "KernelMember",
    "LogisticMember",
    "Member",
    "NetworkMember",
    "NetworkSettings",
    "PseudoLabelMember",
    "RelevanceMember",
    "RidgeMember",
    "Scorer",
    "WhitenedMember",
]
