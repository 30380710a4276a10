use std::net::TcpListener;

use ff_tensor::Code;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::{Client, settings, start};
use crate::Settings;
use crate::roster::Address;

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Authority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
        Authority(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate for `host`, of one who trusts `trusted`.
    fn admit(&self, host: &str, trusted: &Authority) -> Settings {
        self.sign(&CertificateParams::new([host.into()]).unwrap(), trusted)
    }

    /// The files are saved as a Windows editor would.
    fn sign(&self, params: &CertificateParams, trusted: &Authority) -> Settings {
        let key = KeyPair::generate().unwrap();
        let directory = tempfile::tempdir().unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap();
        let [ca, cert, key] =
            [("ca", trusted.0.pem()), ("cert", certificate.pem()), ("key", key.serialize_pem())]
                .map(|(name, pem)| {
                    let path = directory.path().join(name);
                    std::fs::write(
                        &path,
                        format!("\u{feff}{}", pem.trim_end().replace('\n', "\r\n")),
                    )
                    .unwrap();
                    path.display().to_string()
                });
        settings(&[
            ("FERROFLOW_TLS_CA", &ca),
            ("FERROFLOW_TLS_CERT", &cert),
            ("FERROFLOW_TLS_KEY", &key),
        ])
        .unwrap()
    }
}

#[test]
fn each_end_needs_a_certificate_of_the_authority() {
    let ours = Authority::new();
    let other = Authority::new();
    let server = start(ours.admit("127.0.0.1", &ours));
    let misnamed = start(ours.admit("elsewhere.invalid", &ours));
    let refused = Err(Code::Unavailable);
    let cases = [
        ("no TLS", &server, settings(&[]).unwrap(), refused.clone()),
        ("a foreign client", &server, other.admit("127.0.0.1", &ours), refused.clone()),
        ("a foreign server", &server, ours.admit("127.0.0.1", &other), refused.clone()),
        ("a server of another name", &misnamed, ours.admit("127.0.0.1", &ours), refused),
        ("a member", &server, ours.admit("127.0.0.1", &ours), Ok(vec![2.0; 50_000])),
    ];
    for (name, server, settings, want) in cases {
        let got = Client::of(server, settings).and_then(|client| client.round_trip(&[2.0; 50_000]));
        assert_eq!(got.clone().map_err(|error| error.code()), want, "{name}: {:?}", got.err());
    }
}

#[test]
fn a_client_is_told_what_is_wrong_with_a_certificate() {
    let ours = Authority::new();
    let member = |usages: &[_], last_year| {
        let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        params.extended_key_usages = usages.into();
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        ours.sign(&params, &ours)
    };
    let server = start(member(&[ServerAuth], 4000));
    let refusal = |server, settings| Client::of(server, settings).err().unwrap().to_string();
    assert!(refusal(&server, member(&[ServerAuth], 4000)).contains("lacks the extended key usage"));
    assert!(refusal(&server, member(&[], 2001)).contains("FERROFLOW_TLS_CERT, has expired"));
    assert!(Client::of(&server, member(&[ClientAuth], 4000)).is_ok());
    let no_server = start(member(&[ClientAuth], 4000));
    assert!(refusal(&no_server, member(&[], 4000)).contains("server authentication"));
}

#[test]
fn bad_settings_are_refused() {
    let not_pem = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let all = |path| {
        vec![("FERROFLOW_TLS_CA", path), ("FERROFLOW_TLS_CERT", path), ("FERROFLOW_TLS_KEY", path)]
    };
    let cases = [
        (vec![("FERROFLOW_TLS_KEY", not_pem)], "FERROFLOW_TLS_CA is not set"),
        (all("no such file"), "cannot read no such file"),
        (all(not_pem), "has no PEM section"),
        (vec![("FERROFLOW_CLUSTER_TIMEOUT", "NaN")], "but is 'NaN'"),
        (vec![("FERROFLOW_ALLOW", "everyone")], "but has 'everyone'"),
        (vec![("FERROFLOW_MAX_MESSAGE_BYTES", "-1")], "but is '-1'"),
    ];
    for (variables, fragment) in cases {
        let error = settings(&variables).unwrap_err();
        assert!(error.message().contains(fragment), "{error:?}");
    }
}

/// Whoever listened on every interface would hold the port on each loopback address.
#[test]
fn a_server_takes_only_the_address_that_it_is_given() {
    for (variables, taken, free) in [
        (&[][..], "127.0.0.1", "127.0.0.2"),
        (&[("FERROFLOW_BIND", "127.0.0.2")], "127.0.0.2", "127.0.0.3"),
    ] {
        let server = start(settings(variables).unwrap());
        let port = Address::parse(&server.target()).unwrap().port;
        assert!(
            TcpListener::bind((taken, port)).is_err() && TcpListener::bind((free, port)).is_ok(),
            "{variables:?}"
        );
    }
}

#[test]
fn a_failure_to_listen_names_the_setting() {
    let server = start(settings(&[]).unwrap());
    let bound = settings(&[("FERROFLOW_BIND", "127.0.0.1")]).unwrap();
    let error = crate::Server::new(super::def(&[&server.target()], 0), bound).err().unwrap();
    assert!(error.message().contains("FERROFLOW_BIND"), "{error:?}");
}
