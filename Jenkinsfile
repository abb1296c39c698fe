pipeline {
    agent any
    options {
        timeout(time: 60, unit: 'MINUTES')
    }
    parameters {
        booleanParam(name: 'ORACLE', defaultValue: false, description: 'Also compare the interpreter with Groovy 2.4')
    }
    stages {
        stage('Format') {
            steps { sh 'cargo fmt --all --check' }
        }
        stage('Lint') {
            steps { sh 'cargo clippy --locked --workspace --all-targets -- -D warnings' }
        }
        stage('Test') {
            steps { sh 'cargo test --locked --workspace' }
        }
        stage('Compare with Groovy') {
            when { expression { params.ORACLE } }
            steps { sh 'cargo test --locked -p pipewright-groovy -- --ignored needs_groovy' }
        }
    }
}
