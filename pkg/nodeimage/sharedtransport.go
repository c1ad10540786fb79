package nodeimage

import "net/http"

// Transport returns the store's way to reach registries, which resumes a cut download and gives up on a silent one.
func (s *Store) Transport() http.RoundTripper { return s.transport() }
