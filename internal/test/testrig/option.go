package testrig

// Option configures a private server.
type Option func(*options)

type options struct {
	settings           map[string]string
	certificates       *Certificates
	clientCertificates bool
	fullSize           bool
	shared             bool
	clusterID          string
	plugins            string
}

func gather(opts []Option) options {
	o := options{settings: map[string]string{}}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// Setting sets one of the server's own settings, over the rig's.
func Setting(name, value string) Option {
	return func(o *options) { o.settings[name] = value }
}

// OtherCluster gives a broker a cluster id that differs from the one that all others share.
func OtherCluster() Option {
	return func(o *options) { o.clusterID = "dGlkZW1hcmstb3RoZXItMQ" }
}

// FullSize gives a server the memory and the compiler that a benchmark needs, at the price of a
// slower start. MySQL then keeps no binary log unless log-bin is set.
func FullSize() Option {
	return func(o *options) { o.fullSize = true }
}

// TLS makes a database server present the server certificate of c. The accounts of its databases
// can log in only over TLS.
func TLS(c *Certificates) Option {
	return func(o *options) { o.certificates = c }
}

// MutualTLS is like TLS, and the accounts must also present a certificate signed by the CA of c.
func MutualTLS(c *Certificates) Option {
	return func(o *options) { o.certificates, o.clientCertificates = c, true }
}
