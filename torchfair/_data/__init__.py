"""A batch as named columns: conversion, pairing, and the copy to the host."""
