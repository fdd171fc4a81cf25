"""Kernels that build trees and read them."""
