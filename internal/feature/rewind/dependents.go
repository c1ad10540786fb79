package rewind

import "bytes"

// dependents are the saved objects that the API server itself keeps for others: a Service's IPAddress and a CRD's APIService.
// It watches each type apart, so it may hear of such an object before the other, and delete it as a leak. That can
// come after the rewind's last comparison. It then makes a new one, or leaves the address free for minutes.
type dependents objects

func (c *comparison) dependents() dependents {
	d := dependents{}
	for key, object := range c.saved {
		if parseKey(key).is(addresses, apiServices) {
			d[key] = object
		}
	}
	return d
}

// lost returns the writes that bring back those that are gone or replaced. It is for when the API server has caught up,
// and gives each key once: one that the server deletes again was a leak in the snapshot too.
func (d dependents) lost(live objects) writes {
	w := writes{puts: objects{}}
	for key, saved := range d {
		now, exists := live[key]
		if exists && (bytes.Equal(now.data, saved.data) || now.meta().UID == saved.meta().UID) {
			continue
		}
		if w.puts[key] = saved; exists {
			w.deletes = append(w.deletes, key)
		}
		delete(d, key)
	}
	return w
}
