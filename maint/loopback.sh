# shellcheck shell=sh
# Source this to keep a job's traffic on loopback, and off RDMA devices.
export HYDRA_IFACE=lo
export UCX_TLS=tcp,self UCX_NET_DEVICES=lo
export FI_PROVIDER=tcp FI_TCP_IFACE=lo
export MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=lo
