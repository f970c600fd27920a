# Ingress controllers, gateways and service meshes. docs/addons.md explains the fields.

- name: Contour
  images: [projectcontour/contour, bitnami/contour, bitnamilegacy/contour]
  parts: [envoy]
  source: https://github.com/projectcontour/contour/blob/HEAD/site/content/resources/compatibility-matrix.md
  read: 2026-08-18
  ranges:
    "1.15": "1.19-1.21"
    "1.19": "1.20-1.22"
    "1.20": "1.21-1.23"
    "1.22": "1.22-1.24"
    "1.23": "1.23-1.25"
    "1.24": "1.24-1.26"
    "1.25": "1.25-1.27"
    "1.26": "1.26-1.28"
    "1.28": "1.27-1.29"
    "1.30": "1.28-1.30"
    "1.31": "1.30-1.32"
    "1.32": "1.31-1.33"
    "1.33": "1.32-1.34"

- name: Envoy Gateway
  images: [envoyproxy/gateway]
  parts: [envoyproxy]
  source: https://github.com/envoyproxy/gateway/blob/HEAD/site/content/en/news/releases/matrix.md
  read: 2026-08-21
  ranges:
    "0.3": "1.24-1.26"
    "0.4": "1.25-1.27"
    "0.6": "1.26-1.28"
    "1.0": "1.26-1.29"
    "1.1": "1.27-1.30"
    "1.2": "1.28-1.31"
    "1.3": "1.29-1.32"
    "1.4": "1.30-1.33"
    "1.7": "1.32-1.35"
    "1.9": "1.33-1.36"

- name: HAProxy Ingress
  images: [jcmoraisjr/haproxy-ingress]
  source: https://github.com/jcmoraisjr/haproxy-ingress
  read: 2026-08-18
  ranges:
    "0.13": "1.19-"
    "0.15": "1.21-"

- name: ingress-nginx
  images: [ingress-nginx/controller, ingress-nginx/controller-chroot, nginx-ingress-controller]
  tagPrefixes: [nginx-]
  source: https://github.com/kubernetes/ingress-nginx#supported-versions-table
  read: 2026-08-22
  ended: {}
  ranges:
    "0.45": "1.19-1.21"
    "1.0": "1.19-1.22"
    "1.1.1": "1.19-1.23"
    "1.3": "1.20-1.24"
    "1.4": "1.22-1.25"
    "1.5": "1.23-1.25"
    "1.6": "1.23-1.26"
    "1.7": "1.24-1.27"
    "1.9": "1.25-1.28"
    "1.9.6": "1.25-1.29"
    "1.10": "1.26-1.29"
    "1.10.1": "1.26-1.30"
    "1.11": "1.26-1.30"
    "1.12": "1.28-1.32"
    "1.13": "1.29-1.33"
    "1.14": "1.30-1.34"
    "1.15": "1.31-1.35"

# Up to 1.22, these were compared with data/compatibility/supportStatus.yml in istio/istio.io.
- name: Istio
  images: [pilot]
  parts: [istio, proxyv2]
  withLabel: app=istiod
  source: https://endoflife.date/istio
  read: 2026-08-22
  ranges:
    "1.13": "1.20-1.23"
    "1.14": "1.21-1.24"
    "1.15": "1.22-1.25"
    "1.17": "1.23-1.26"
    "1.18": "1.24-1.27"
    "1.19": "1.25-1.28"
    "1.20": "1.25-1.29"
    "1.21": "1.26-1.29"
    "1.22": "1.27-1.30"
    "1.23": "1.27-1.30"
    "1.24": "1.28-1.31"
    "1.25": "1.29-1.32"
    "1.26": "1.29-1.33"
    "1.27": "1.29-1.33"
    "1.28": "1.30-1.34"
    "1.29": "1.31-1.35"
    "1.30": "1.32-1.36"

- name: Kong Ingress Controller
  images: [kong/kubernetes-ingress-controller]
  source: https://github.com/Kong/developer.konghq.com/blob/HEAD/app/kubernetes-ingress-controller/version-compatibility.md
  read: 2026-08-21
  ranges:
    "2.12": "-1.35"
    "3.5": "-1.35"

- name: Linkerd
  images: [linkerd/controller]
  parts: [linkerd]
  tagPrefixes: [stable-]
  source: https://github.com/linkerd/website/blob/HEAD/linkerd.io/content/2-edge/reference/k8s-versions.md
  read: 2026-08-20
  ranges:
    "2.10": "1.16-1.23"
    "2.12": "1.21-1.24"
    "2.13": "1.21-1.28"
    "2.15": "1.22-1.29"
    "2.17": "1.22-1.31"
    "2.18": "1.22-1.32"
    "2.19": "1.22-1.35"
    "2.20": "1.31-1.35"

- name: NGINX Gateway Fabric
  images: [nginx-gateway-fabric]
  source: https://github.com/nginx/nginx-gateway-fabric#technical-specifications
  read: 2026-08-20
  ranges:
    "1.0": "1.23-"
    "1.3": "1.25-"
    "2.5": "1.31-"

- name: NGINX Ingress Controller
  images: [nginx/nginx-ingress, nginx-plus-ingress]
  source: https://github.com/nginx/documentation/blob/HEAD/content/includes/nic/compatibility-tables/nic-k8s.md
  read: 2026-08-21
  ranges:
    "3.1": "1.22-1.26"
    "3.2": "1.22-1.27"
    "3.3": "1.22-1.28"
    "3.4": "1.23-1.29"
    "3.5": "1.23-1.30"
    "3.6": "1.25-1.31"
    "4.0": "1.25-1.32"
    "5.1": "1.25-1.33"
    "5.2": "1.27-1.34"
    "5.3": "1.27-1.35"
    "5.4": "1.28-1.35"
    "5.5": "1.29-1.36"

- name: Open Service Mesh
  images: [osm-controller]
  source: https://github.com/openservicemesh/osm
  read: 2023-07-10
  ended: {}

- name: Traefik
  images: [traefik]
  source: https://github.com/traefik/traefik/blob/master/docs/content/includes/kubernetes-requirements.md
  read: 2026-12-31
  note: they follow the releases that Kubernetes supports
