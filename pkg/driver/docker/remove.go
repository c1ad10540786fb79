package docker

import "context"

func (m *machine) Remove(ctx context.Context) error {
	return settle(ctx, func() error {
		for _, step := range []struct {
			of     kind
			remove []string
		}{
			{containers, []string{"container", "rm", "--force", "--volumes"}},
			{volumes, []string{"volume", "rm"}},
		} {
			existing, found, err := m.named(ctx, step.of, m.node.Machine)
			if err == nil && found && existing.owner() == m.profile.ID {
				_, err = m.docker(ctx, append(step.remove, m.node.Machine)...)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
