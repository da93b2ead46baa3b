package kafka

import "strings"

// reworded is an error of librdkafka's, in words that name our settings.
type reworded struct {
	error
	text string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.error }

// reword replaces librdkafka's advice, which names settings that a worker does not have. err may be nil.
func reword(err error) error {
	if err == nil {
		return nil
	}
	// Where two phrases begin alike, the longer must come first.
	text := strings.NewReplacer(
		"verify that ssl.ca.location is correctly configured or root CA certificates are installed (install ca-certificates package)",
		"see that ssl.truststore.location or ssl.truststore.certificates holds its issuer, and that it names the broker's host",
		"ssl.key.location and ssl.certificate.location", "ssl.keystore.location",
		" or broker version is < 0.10 (see api.version.request)", "",
		"might be caused by broker version < 0.10 (see api.version.request)", "what answers at bootstrap.servers may not be a Kafka broker",
		"probably due to broker version < 0.10 (see api.version.request configuration)", "what answers at bootstrap.servers may not be a Kafka broker",
		"increase receive.message.max.bytes", "see that bootstrap.servers names a Kafka broker, and that security.protocol is its listener's",
		" (incorrect broker.version.fallback?)", "",
		": try api.version.request=true", "",
		"sasl.username and sasl.password must be set", "sasl.jaas.config must give a username and a password",
		"max.transaction.timeout.ms", "transaction.max.timeout.ms",
		"message.timeout.ms", "delivery.timeout.ms",
		"socket.timeout.ms", "request.timeout.ms",
		"https.ca.pem", "the trust store of sasl.jaas.config",
		"ssl.ca.location", "ssl.truststore.location",
		"ssl.ca.pem", "ssl.truststore.location",
		"ssl.key.pem", "ssl.keystore.location",
		"ssl.certificate.pem", "ssl.keystore.location",
	).Replace(err.Error())
	if text == err.Error() {
		return err
	}
	return reworded{err, text}
}
