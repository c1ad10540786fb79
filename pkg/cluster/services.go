package cluster

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/localkube/localkube/pkg/failure"
	"github.com/localkube/localkube/pkg/loadbalancer"
	"github.com/localkube/localkube/pkg/profile"
)

// Service is a Service with the addresses at which its TCP ports answer from the user's machine, if any.
type Service struct {
	Namespace, Name string
	Type            corev1.ServiceType
	Addresses       []netip.AddrPort
}

// Services lists the Services of a namespace, or of all when it is empty.
func (c *Cluster) Services(ctx context.Context, namespace string) ([]Service, error) {
	saved, err := c.open()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	if err := saved.expectAllRunning(ctx); err != nil {
		return nil, err
	}
	core, err := typedcore.NewForConfig(c.restConfig(saved.Profile))
	if err != nil {
		return nil, err
	}
	listed, err := core.Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, failure.APIServerDown.Errorf("listing Services: %w", err).WithAdvice("Run `localkube start -p %s`.", c.name)
	}
	services := make([]Service, len(listed.Items))
	for i, service := range listed.Items {
		services[i] = Service{service.Namespace, service.Name, service.Spec.Type, serviceAddresses(saved.Profile, &service)}
	}
	return services, nil
}

func serviceAddresses(p *profile.Profile, service *corev1.Service) []netip.AddrPort {
	addresses := loadbalancer.Addresses(service)
	if len(addresses) > 0 || !p.ReachesNodes() {
		return addresses
	}
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 && port.Protocol == corev1.ProtocolTCP {
			addresses = append(addresses, netip.AddrPortFrom(p.ControlPlane().IP, uint16(port.NodePort)))
		}
	}
	return addresses
}
