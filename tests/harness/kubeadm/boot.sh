#!/usr/bin/env bash
# The first process of a node. It does what systemd would: run containerd, and keep the kubelet running.
set -euo pipefail

# Whatever the node writes lands in its own folder.
mount --make-rshared /
mount -t tmpfs tmpfs /run
for folder in etc usr/lib; do
  mkdir -p "$HOME/$folder" "$HOME/scratch/$folder"
  mount -t overlay overlay -o "userxattr,lowerdir=/$folder,upperdir=$HOME/$folder,workdir=$HOME/scratch/$folder" "/$folder"
done
for folder in var/lib var/log opt usr/libexec; do
  mkdir -p "$HOME/$folder"
  mount --bind "$HOME/$folder" "/$folder"
done
hostname "$(basename "$HOME")"
echo 1 >/proc/sys/net/ipv4/ip_forward

containerd --config "$HOME/containerd.toml" &>"$HOME/containerd.log" &

state=/var/lib/kubelet
while sleep 0.5; do
  [[ -f $state/kubeadm-flags.env && -f $state/config.yaml ]] || continue
  read -ra flags <<<"$(cut -d '"' -f 2 $state/kubeadm-flags.env)"
  kubelet --config=$state/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf "${flags[@]}" &>>"$HOME/kubelet.log" &
  echo $! >/run/kubelet.pid
  wait $! || true
done
