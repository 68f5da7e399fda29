package monitoring

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"bulkhead/internal/e2e"
)

// These types have the fields of Kubernetes that the manifests use, so that a misspelt or misplaced one is refused.

type object[Spec any] struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name string }
	Spec       Spec
}

type selector struct {
	MatchLabels map[string]string `yaml:"matchLabels"`
}

type probe struct {
	HTTPGet          struct{ Path, Port string } `yaml:"httpGet"`
	PeriodSeconds    int                         `yaml:"periodSeconds"`
	TimeoutSeconds   int                         `yaml:"timeoutSeconds"`
	FailureThreshold int                         `yaml:"failureThreshold"`
}

type container struct {
	Name, Image string
	Args        []string
	Env         []struct {
		Name, Value string
		ValueFrom   struct {
			SecretKeyRef struct{ Name, Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name          string
		ContainerPort int `yaml:"containerPort"`
	}
	StartupProbe   probe `yaml:"startupProbe"`
	LivenessProbe  probe `yaml:"livenessProbe"`
	ReadinessProbe probe `yaml:"readinessProbe"`
	Lifecycle      struct {
		PreStop struct{ Exec struct{ Command []string } } `yaml:"preStop"`
	}
	Resources       struct{ Requests, Limits map[string]string }
	SecurityContext struct {
		AllowPrivilegeEscalation *bool `yaml:"allowPrivilegeEscalation"`
		ReadOnlyRootFilesystem   bool  `yaml:"readOnlyRootFilesystem"`
		Capabilities             struct{ Drop []string }
	} `yaml:"securityContext"`
	VolumeMounts []struct {
		Name      string
		MountPath string `yaml:"mountPath"`
		ReadOnly  bool   `yaml:"readOnly"`
	} `yaml:"volumeMounts"`
}

type volume struct {
	Name     string
	EmptyDir struct{} `yaml:"emptyDir"`
	Claim    struct {
		Name string `yaml:"claimName"`
	} `yaml:"persistentVolumeClaim"`
	Secret struct {
		Name  string `yaml:"secretName"`
		Mode  int    `yaml:"defaultMode"`
		Items []struct{ Key, Path string }
	}
}

type pod struct {
	Grace           int  `yaml:"terminationGracePeriodSeconds"`
	MountToken      bool `yaml:"automountServiceAccountToken"`
	ServiceLinks    bool `yaml:"enableServiceLinks"`
	SecurityContext struct {
		NonRoot      bool                  `yaml:"runAsNonRoot"`
		User         int                   `yaml:"runAsUser"`
		Group        int                   `yaml:"runAsGroup"`
		FSGroup      int                   `yaml:"fsGroup"`
		ChangePolicy string                `yaml:"fsGroupChangePolicy"`
		Seccomp      struct{ Type string } `yaml:"seccompProfile"`
	} `yaml:"securityContext"`
	Spread []struct {
		MaxSkew  int      `yaml:"maxSkew"`
		Key      string   `yaml:"topologyKey"`
		When     string   `yaml:"whenUnsatisfiable"`
		Selector selector `yaml:"labelSelector"`
	} `yaml:"topologySpreadConstraints"`
	Containers []container
	Volumes    []volume
}

type deploymentSpec struct {
	Replicas        int
	MinReadySeconds int `yaml:"minReadySeconds"`
	Strategy        struct {
		Type          string
		RollingUpdate struct {
			MaxUnavailable *int `yaml:"maxUnavailable"`
			MaxSurge       int  `yaml:"maxSurge"`
		} `yaml:"rollingUpdate"`
	}
	Selector selector
	Template struct {
		Metadata struct{ Labels map[string]string }
		Spec     pod
	}
}

func manifest[Spec any](t *testing.T, file, kind string) object[Spec] {
	t.Helper()
	o := decode[object[Spec]](t, "deploy/kubernetes/"+file, yaml.Strict())
	holds(t, file, map[string]bool{"it is a named " + kind: o.APIVersion+" "+o.Kind == kind && o.Metadata.Name != ""})
	return o
}

func deployment(t *testing.T) object[deploymentSpec] {
	return manifest[deploymentSpec](t, "deployment.yaml", "apps/v1 Deployment")
}

func TestManifestsFitEachOtherAndTheImage(t *testing.T) {
	t.Parallel()
	d, image := deployment(t).Spec, stages(t)[""]
	service := manifest[struct {
		Selector map[string]string
		Ports    []struct {
			Name       string
			Port       int
			TargetPort string `yaml:"targetPort"`
		}
	}](t, "service.yaml", "v1 Service").Spec
	budget := manifest[struct {
		MaxUnavailable int    `yaml:"maxUnavailable"`
		Policy         string `yaml:"unhealthyPodEvictionPolicy"`
		Selector       selector
	}](t, "disruption-budget.yaml", "policy/v1 PodDisruptionBudget").Spec
	claim := manifest[struct {
		AccessModes []string `yaml:"accessModes"`
		Resources   struct{ Requests struct{ Storage string } }
	}](t, "workspaces.yaml", "v1 PersistentVolumeClaim")

	p, labels, rolling := d.Template.Spec, d.Template.Metadata.Labels, d.Strategy.RollingUpdate
	c := p.Containers[0]
	port := c.Ports[0].Name
	pause, err := time.ParseDuration(strings.TrimPrefix(strings.Join(c.Lifecycle.PreStop.Exec.Command, " "), "sleep ") + "s")
	e2e.Must(t, err)
	claims := map[string]bool{
		"every selector finds the pods": len(labels) > 0 && maps.Equal(labels, d.Selector.MatchLabels) && maps.Equal(labels, service.Selector) &&
			maps.Equal(labels, budget.Selector.MatchLabels) && maps.Equal(labels, p.Spread[0].Selector.MatchLabels),
		"the port is the image's":               fmt.Sprint(c.Ports[0].ContainerPort) == image.last("EXPOSE") && service.Ports[0].TargetPort == port,
		"the probes use it":                     c.StartupProbe.HTTPGet.Port == port && c.LivenessProbe.HTTPGet.Port == port && c.ReadinessProbe.HTTPGet.Port == port,
		"only readiness needs the database":     c.ReadinessProbe.HTTPGet.Path == "/readyz" && c.LivenessProbe.HTTPGet.Path == "/healthz" && c.StartupProbe.HTTPGet.Path == "/healthz",
		"the user is the image's":               p.SecurityContext.NonRoot && fmt.Sprintf("%d:%d", p.SecurityContext.User, p.SecurityContext.Group) == image.last("USER"),
		"the grace fits the pause and drain":    time.Duration(p.Grace)*time.Second > pause+exitLimit,
		"an update adds a node first":           d.Strategy.Type == "RollingUpdate" && rolling.MaxUnavailable != nil && *rolling.MaxUnavailable == 0 && rolling.MaxSurge > 0,
		"an eviction is allowed and leaves one": budget.MaxUnavailable > 0 && budget.MaxUnavailable < d.Replicas,
		"every node can write the workspaces":   slices.Equal(claim.Spec.AccessModes, []string{"ReadWriteMany"}),
	}
	provided := map[string]string{} // by path: the claim or the secret's key
	for _, mount := range c.VolumeMounts {
		at := slices.IndexFunc(p.Volumes, func(v volume) bool { return v.Name == mount.Name })
		if claims["there is a volume "+mount.Name] = at >= 0; at >= 0 {
			provided[mount.MountPath] = p.Volumes[at].Claim.Name
			for _, item := range p.Volumes[at].Secret.Items {
				provided[path.Join(mount.MountPath, item.Path)] = item.Key
			}
		}
	}
	claims["the workspaces are on the claim"] = provided[dataFolder+"/workspaces"] == claim.Metadata.Name
	for _, variable := range c.Env {
		key := provided[variable.Value] + variable.ValueFrom.SecretKeyRef.Key
		claims[variable.Name+" is a key of the secret that the docs make"] = strings.Contains(source(t, "docs/deployment.md"), "--from-file="+key+"=")
	}
	resources := decode[struct{ Resources []string }](t, "deploy/kubernetes/kustomization.yaml").Resources
	resources = append(resources, "kustomization.yaml")
	files := sources(t, "deploy/kubernetes/*")
	claims["the kustomization lists every file"] = len(files) == len(resources) &&
		!slices.ContainsFunc(files, func(file string) bool { return !slices.Contains(resources, path.Base(file)) })
	holds(t, "Kubernetes", claims)
}
