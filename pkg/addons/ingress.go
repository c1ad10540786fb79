package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const ingressNamespace = "localkube-ingress"

// ingressServes goes through the node's port and the add-on's own Ingress.
func (i *Installer) ingressServes(ctx context.Context) error {
	ping, err := i.api.NetworkingV1().Ingresses(ingressNamespace).Get(ctx, "ping", metav1.GetOptions{})
	if err != nil {
		return err
	}
	address := i.profile.ControlPlane().IP.String()
	if !slices.ContainsFunc(ping.Status.LoadBalancer.Ingress, func(at networkingv1.IngressLoadBalancerIngress) bool { return at.IP == address }) {
		return errors.New("the Ingresses have not been given the node's address yet")
	}
	if err := i.getFromNode(ctx, "http://"+address+"/ping", "--header", "Host: ping.localkube.internal"); err != nil {
		return err
	}
	return i.answersOnHost(ctx, objectName{ingressNamespace, "traefik"})
}

func (i *Installer) ingressUsage(ctx context.Context) (string, error) {
	usage := fmt.Sprintf("Ingresses are served on ports 80 and 443 of %s", i.profile.ControlPlane().IP)
	addresses, err := i.hostAddresses(ctx, objectName{ingressNamespace, "traefik"})
	if len(addresses) == 2 && addresses[0].Addr().IsLoopback() {
		usage += fmt.Sprintf(", and on this machine at http://%s and https://%s", addresses[0], addresses[1])
	}
	return usage, err
}
