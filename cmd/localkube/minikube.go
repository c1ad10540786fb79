package main

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/localkube/localkube/pkg/profile"
)

const (
	minikube = "minikube"
	// minikubeVersion is the release whose interface is followed. Tools choose their flags by it.
	minikubeVersion = "v1.38.1"

	ownPrefix, minikubePrefix = "LOCALKUBE_", "MINIKUBE_"
)

// answerTo makes the program stand in for minikube if that is the name it was called by.
func (a *app) answerTo(calledAs string) {
	if strings.TrimSuffix(strings.ToLower(filepath.Base(calledAs)), ".exe") != minikube {
		return
	}
	plain := a.getenv
	a.asMinikube = true
	a.variableInUse = func(name string) string {
		if rest, ours := strings.CutPrefix(name, ownPrefix); ours && plain(name) == "" {
			return minikubePrefix + rest
		}
		return name
	}
	a.getenv = func(name string) string {
		if name == "LOCALKUBE_HOME" {
			return cmp.Or(plain(name), besideMinikubeState(plain("MINIKUBE_HOME")))
		}
		return plain(a.variableInUse(name))
	}
}

// besideMinikubeState keeps our state folder out of a real minikube's, which `minikube delete --purge` removes.
func besideMinikubeState(minikubeHome string) string {
	if filepath.Base(minikubeHome) == ".minikube" {
		return filepath.Dir(filepath.Clean(minikubeHome))
	}
	return minikubeHome
}

// variable returns a setting's value in the environment, and the name that it has there.
func (a *app) variable(setting string) (value, name string) {
	name = variableFor(setting)
	value = strings.TrimSpace(a.getenv(name))
	if a.asMinikube {
		name = a.variableInUse(name)
	}
	return value, name
}

func (a *app) defaultProfile() string {
	if a.asMinikube {
		return minikube
	}
	return profile.DefaultName
}

// inOwnName rewrites the commands in a message or an example for the name that the user calls.
func (a *app) inOwnName(text string) string {
	if !a.asMinikube {
		return text
	}
	return strings.NewReplacer("`localkube ", "`minikube ", "  localkube ", "  minikube ", "(localkube ", "(minikube ", "| localkube ", "| minikube ").Replace(text)
}
