package testbed

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// Plane is a running etcd and kube-apiserver, and the clients of its admin.
type Plane struct {
	Admin
	Dir, URL, CAFile, EtcdURL string

	etcdPeerURL string
	processes   map[string]*Process
}

// Start returns a control plane with nothing installed. Stop it even if this fails.
func Start(ctx context.Context) (*Plane, error) {
	p := &Plane{processes: map[string]*Process{}}
	var err error
	if p.Dir, err = os.MkdirTemp("", "sketchlog-"); err != nil {
		return p, err
	}
	addresses, err := FreeAddresses(3)
	if err != nil {
		return p, err
	}
	p.URL, p.EtcdURL, p.CAFile = "https://"+addresses[0], "http://"+addresses[1], p.file("server.crt")
	token := rand.Text()
	if err := p.writeCredentials(token); err != nil {
		return p, err
	}
	kubeconfig, err := p.WriteKubeconfig("admin", token)
	if err != nil {
		return p, err
	}
	if p.Admin, err = Connect(kubeconfig); err != nil {
		return p, err
	}
	p.etcdPeerURL = "http://" + addresses[2]
	return p, p.startServers(ctx)
}

func (p *Plane) startServers(ctx context.Context) error {
	if err := p.spawn("etcd", "--data-dir", p.file("etcd"), "--unsafe-no-fsync", "--listen-client-urls", p.EtcdURL,
		"--advertise-client-urls", p.EtcdURL, "--listen-peer-urls", p.etcdPeerURL); err != nil {
		return err
	}
	return p.StartAPIServer(ctx)
}

// WithEtcdStopped stops the API server and etcd, calls do with etcd's folder, and starts both again.
func (p *Plane) WithEtcdStopped(ctx context.Context, do func(folder string) error) error {
	p.KillAPIServer()
	p.processes["etcd"].Stop(syscall.SIGTERM)
	return errors.Join(do(p.file("etcd")), p.startServers(ctx))
}

func (p *Plane) writeCredentials(adminToken string) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	signer, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	var errs []error
	for name, content := range map[string][]byte{
		"server.crt": certificate,
		"server.key": key,
		"signer.key": pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(signer)}),
		"tokens.csv": []byte(adminToken + ",admin,admin,system:masters\n"),
		"audit.yaml": []byte(auditPolicy),
	} {
		errs = append(errs, os.WriteFile(p.file(name), content, 0o600))
	}
	return errors.Join(errs...)
}

// StartAPIServer returns once the API server is ready.
func (p *Plane) StartAPIServer(ctx context.Context) error {
	if err := p.spawn("kube-apiserver", "--etcd-servers", p.EtcdURL,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", p.URL[strings.LastIndex(p.URL, ":")+1:],
		"--tls-cert-file", p.CAFile, "--tls-private-key-file", p.file("server.key"), "--endpoint-reconciler-type", "none",
		"--token-auth-file", p.file("tokens.csv"), "--authorization-mode", "RBAC",
		"--enable-admission-plugins", "OwnerReferencesPermissionEnforcement", "--service-cluster-ip-range", "10.96.0.0/16",
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", p.file("signer.key"), "--service-account-signing-key-file", p.file("signer.key"),
		"--audit-policy-file", p.file("audit.yaml"), "--audit-log-path", p.file("audit.log"), "--audit-log-maxsize", "100000",
	); err != nil {
		return err
	}
	err := Await(ctx, Patience, func() error {
		return p.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		log, _ := os.ReadFile(p.file("kube-apiserver.log"))
		return fmt.Errorf("kube-apiserver: %w\n%s", err, log[max(0, len(log)-2000):])
	}
	return nil
}

// KillAPIServer leaves etcd running.
func (p *Plane) KillAPIServer() { p.processes["kube-apiserver"].Stop(syscall.SIGKILL) }

// StartControllers runs the controllers that make pods and collect garbage, and a stand-in for a
// node until ctx ends. Install the CRD first: the garbage collector is slow to find a new one.
func (p *Plane) StartControllers(ctx context.Context) error {
	go runNode(ctx, p.Clientset)
	return p.spawn("kube-controller-manager", "--kubeconfig", p.Kubeconfig, "--leader-elect=false", "--secure-port", "0",
		"--kube-api-qps", "1000", "--kube-api-burst", "1000", "--controllers",
		"deployment,replicaset,statefulset,garbagecollector,serviceaccount,namespace,resourcequota,clusterrole-aggregation")
}

// Install applies the CRD and the RBAC in the order of the docs, and returns the operator's token.
func (p *Plane) Install(ctx context.Context) (token string, err error) {
	for _, args := range [][]string{
		{"apply", "-f", Path("crds/crd.yaml")},
		{"create", "namespace", "sketchlog-system"},
		{"apply", "-f", Path("crds/rbac.yaml")},
	} {
		if _, err := p.Kubectl("", args...); err != nil {
			return "", err
		}
	}
	if err := p.AwaitCRD(ctx); err != nil {
		return "", err
	}
	return p.Token("sketchlog-system", "sketchlog-operator")
}

// WriteKubeconfig returns the path of a kubeconfig for this plane that has the token.
func (p *Plane) WriteKubeconfig(name, token string) (string, error) {
	path := p.file(name + ".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"testbed": {Server: p.URL, CertificateAuthority: p.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: "testbed", AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// Stop ends every process and removes every file.
func (p *Plane) Stop() {
	for _, process := range p.processes {
		process.Stop(syscall.SIGKILL)
	}
	_ = os.RemoveAll(p.Dir)
}

func (p *Plane) file(name string) string { return filepath.Join(p.Dir, name) }

func (p *Plane) spawn(name string, args ...string) error {
	path, err := Tool(name)
	if err != nil {
		return err
	}
	log, err := os.Create(p.file(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := Command(path, args...)
	command.Stdout, command.Stderr = log, log
	if runtime.GOARCH == "arm64" {
		command.Env = append(command.Env, "ETCD_UNSUPPORTED_ARCH=arm64")
	}
	process, err := Spawn(command)
	if err == nil {
		p.processes[name] = process
	}
	return err
}
