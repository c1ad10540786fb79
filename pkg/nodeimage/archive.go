package nodeimage

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	dockerManifestFile = "manifest.json"
	ociIndexFile       = "index.json"

	containerdNameAnnotation = "io.containerd.image.name"
	ociNameAnnotation        = "org.opencontainers.image.ref.name"

	maxArchiveEntries = 10_000
	// maxDescriptors bounds the walk through an archive's manifests, however they nest.
	maxDescriptors = 1000
)

// archive is an uncompressed tar as `docker save` writes it, or one that holds an OCI layout.
type archive struct {
	members map[string]*io.SectionReader
	links   map[string]string
}

func readArchive(ctx context.Context, file *io.SectionReader) (*archive, error) {
	a := &archive{members: map[string]*io.SectionReader{}, links: map[string]string{}}
	entries := tar.NewReader(file)
	for count := 0; ctx.Err() == nil; count++ {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return a, nil
		case err != nil && count == 0:
			return nil, errors.New("it is not a tar file, plain or compressed with gzip, zstd or bzip2")
		case err != nil:
			return nil, fmt.Errorf("it is damaged or cut short: %w", err)
		case count == maxArchiveEntries:
			return nil, fmt.Errorf("it has more than %d entries, so it is no image archive", maxArchiveEntries)
		}
		name := path.Clean("/" + header.Name)
		switch header.Typeflag {
		case tar.TypeReg:
			offset, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			a.members[name] = io.NewSectionReader(file, offset, header.Size)
		case tar.TypeSymlink: // how older Docker writes a layer that occurs twice
			a.links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeLink:
			a.links[name] = path.Clean("/" + header.Linkname)
		}
	}
	return nil, ctx.Err()
}

func (a *archive) member(name string) (*io.SectionReader, error) {
	at := path.Clean("/" + name)
	for range maxLinkHops {
		if member := a.members[at]; member != nil {
			return io.NewSectionReader(member, 0, member.Size()), nil
		}
		at = a.links[at]
	}
	return nil, fmt.Errorf("%.200s: %w", name, fs.ErrNotExist)
}

// metadata returns a small member, verified if its name is a digest.
func (a *archive) metadata(name string) ([]byte, error) {
	member, err := a.member(name)
	if err != nil {
		return nil, err
	}
	if member.Size() > maxMetadataSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxMetadataSize>>20)
	}
	data, err := io.ReadAll(member)
	if err != nil {
		return nil, err
	}
	digits := strings.TrimPrefix(strings.TrimSuffix(path.Base(name), ".json"), "sha256:")
	if digest, err := v1.NewHash("sha256:" + digits); err == nil && digest != digestOf(data) {
		return nil, fmt.Errorf("%s: %w", name, errWrongDigest)
	}
	return data, nil
}

func ociBlobName(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

// archiveSearch gathers the images for one platform.
type archiveSearch struct {
	*archive
	architecture   string
	found          []source
	otherPlatforms []string
	absent         error // the first thing that an index names and the archive lacks
	visited        int
}

// images reads both listings, because Docker writes both and each is at times incomplete.
func (a *archive) images(want expectation) ([]source, error) {
	search := archiveSearch{archive: a, architecture: want.architecture}
	if err := search.dockerManifest(); err != nil {
		return nil, err
	}
	if _, err := a.member(ociIndexFile); err == nil {
		if err := search.ociDocument(ociIndexFile, ""); err != nil {
			return nil, err
		}
	}
	switch {
	case len(search.found) > 0:
		return search.found, nil
	case len(search.otherPlatforms) > 0:
		slices.Sort(search.otherPlatforms)
		return nil, wrongPlatform(want, slices.Compact(search.otherPlatforms)...)
	case search.absent != nil:
		return nil, fmt.Errorf("it is incomplete: %w", search.absent)
	}
	return nil, fmt.Errorf("it lists no linux/%s image in a %s or an %s", want.architecture, dockerManifestFile, ociIndexFile)
}

func (s *archiveSearch) dockerManifest() error {
	data, err := s.metadata(dockerManifestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var manifest tarball.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return fmt.Errorf("%s: %w", dockerManifestFile, err)
	}
	for _, image := range manifest {
		if err := s.visit(); err != nil {
			return err
		}
		name := ""
		if len(image.RepoTags) > 0 {
			name = image.RepoTags[0]
		}
		if err := s.consider(name, image.Config, image.Layers); err != nil {
			return fmt.Errorf("it is damaged or incomplete: %w", err)
		}
	}
	return nil
}

func (s *archiveSearch) visit() error {
	if s.visited++; s.visited > maxDescriptors {
		return fmt.Errorf("it lists more than %d manifests", maxDescriptors)
	}
	return nil
}

// ociDocument follows an index or a manifest. An index often names more than was saved.
func (s *archiveSearch) ociDocument(member, name string) error {
	if err := s.visit(); err != nil {
		return err
	}
	data, err := s.metadata(member)
	if err != nil {
		return s.tolerateAbsent(err)
	}
	var document struct {
		Manifests []v1.Descriptor
		Config    *v1.Descriptor
		Layers    []v1.Descriptor
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return fmt.Errorf("%s: %w", member, err)
	}
	if document.Config != nil && document.Config.MediaType.IsConfig() {
		layers := make([]string, len(document.Layers))
		for i, layer := range document.Layers {
			layers[i] = ociBlobName(layer.Digest)
		}
		return s.tolerateAbsent(s.consider(name, ociBlobName(document.Config.Digest), layers))
	}
	for _, child := range document.Manifests {
		if _, err := s.member(ociBlobName(child.Digest)); err != nil && child.Platform != nil && child.Platform.Architecture != s.architecture {
			continue
		}
		if err := s.ociDocument(ociBlobName(child.Digest), cmp.Or(name, annotatedName(child))); err != nil {
			return err
		}
	}
	return nil
}

func (s *archiveSearch) tolerateAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		s.absent = cmp.Or(s.absent, err)
		return nil
	}
	return err
}

func annotatedName(descriptor v1.Descriptor) string {
	if name := descriptor.Annotations[containerdNameAnnotation]; name != "" {
		return name
	}
	// Most tools put only the tag here.
	if name := descriptor.Annotations[ociNameAnnotation]; strings.ContainsAny(name, "/:") {
		return name
	}
	return ""
}

func (s *archiveSearch) consider(name, configMember string, layerMembers []string) error {
	config, err := s.metadata(configMember)
	if err != nil {
		return err
	}
	var platform v1.Platform
	if err := json.Unmarshal(config, &platform); err != nil {
		return fmt.Errorf("%s: %w", configMember, err)
	}
	switch {
	case platform.OS == "unknown" || platform.OS == "": // an attestation or a signature
		return nil
	case platform.OS != "linux" || platform.Architecture != s.architecture:
		s.otherPlatforms = append(s.otherPlatforms, platform.OS+"/"+platform.Architecture)
		return nil
	case slices.ContainsFunc(s.found, func(other source) bool { return bytes.Equal(other.config, config) }):
		return nil
	}
	src := source{config: config}
	if parsed, err := parseReference(name); err == nil && parsed.tag != "" {
		src.name = parsed.name()
	}
	for _, member := range layerMembers {
		layer, err := s.member(member)
		if err != nil {
			return err
		}
		src.layers = append(src.layers, func() (io.ReadCloser, error) { return io.NopCloser(layer), nil })
	}
	s.found = append(s.found, src)
	return nil
}
